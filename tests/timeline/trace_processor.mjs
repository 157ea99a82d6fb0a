// usage: node trace_processor.mjs FOLDER TRACE QUERY...
// Runs SQL in Perfetto's own trace processor, and prints each query's rows as a line of JSON. FOLDER has the web worker
// of Perfetto's UI, which takes and gives the messages of its trace_processor.proto.
import { readFileSync } from "node:fs";
import { argv, exit, stdout } from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { runInNewContext } from "node:vm";

const [folder, trace, ...queries] = argv.slice(2);
const APPEND = { method: 1, argument: 101, result: 201 };
const FINALIZE = { method: 2 };
const QUERY = { method: 3, argument: 103, result: 203 };
const CELL = { integer: 2, float: 3, text: 4 };

function varint(number) {
  return number < 128 ? [number] : [(number % 128) + 128, ...varint(Math.floor(number / 128))];
}

function nested(field, bytes) {
  return Buffer.concat([Buffer.from([...varint(field * 8 + 2), ...varint(bytes.length)]), bytes]);
}

class Reader {
  constructor(bytes) {
    this.bytes = bytes;
    this.at = 0;
  }

  number() {
    let value = 0n;
    for (let shift = 0n, byte = 128; byte >= 128; shift += 7n) {
      byte = this.bytes[this.at++];
      value += BigInt(byte % 128) << shift;
    }
    return Number(BigInt.asIntN(64, value));
  }

  take(size) {
    this.at += size;
    return this.bytes.subarray(this.at - size, this.at);
  }
}

// The bytes in one field of these messages. Their other fields are bytes too, or varints.
function members(messages, field) {
  const found = [];
  for (const reader of messages.map((message) => new Reader(message))) {
    while (reader.at < reader.bytes.length) {
      const key = reader.number();
      const value = key % 8 === 2 ? reader.take(reader.number()) : reader.number();
      if (key >> 3 === field) found.push(value);
    }
  }
  return found;
}

async function startProcessor() {
  const wasm = readFileSync(`${folder}/trace_processor.wasm`);
  const worker = {
    console: { ...console, log: () => {} },
    location: { href: "file:///" },
    importScripts: () => {},
    fetch: async () => new Response(wasm, { headers: { "content-type": "application/wasm" } }),
    XMLHttpRequest: class {
      response = wasm;
      open() {}
      send() {}
    },
  };
  const shared = "WebAssembly TextDecoder TextEncoder TypeError RangeError Uint8Array performance crypto setTimeout clearTimeout";
  for (const name of shared.split(" ")) worker[name] = globalThis[name];
  worker.self = worker;
  runInNewContext(readFileSync(`${folder}/engine_bundle.js`, "utf8"), worker);
  await sleep(1000);
  const replies = [];
  const port = { postMessage: (reply) => replies.push(Buffer.from(reply)) };
  worker.onmessage({ data: port });
  let sequence = 0;
  return ({ method, argument, result }, bytes) => {
    const head = Buffer.from([8, ...varint(sequence++), 16, method]);
    port.onmessage({ data: new Uint8Array(nested(1, argument ? Buffer.concat([head, nested(argument, bytes)]) : head)) });
    const results = members(members([Buffer.concat(replies.splice(0))], 1), result);
    const error = members(results, 2).join("");
    if (error) throw new Error(error);
    return results;
  };
}

function cells(batch) {
  const column = (field) => Buffer.concat(members([batch], field));
  const [integers, floats, texts] = [new Reader(column(2)), new Reader(column(3)), column(5).toString().split("\0")];
  return [...column(1)].map((type) => {
    if (type === CELL.integer) return integers.number();
    if (type === CELL.float) return floats.take(8).readDoubleLE();
    return type === CELL.text ? texts.shift() : null;
  });
}

const call = await startProcessor();
call(APPEND, readFileSync(trace));
call(FINALIZE);
for (const query of queries) {
  const results = call(QUERY, nested(1, Buffer.from(query)));
  const [width, all, rows] = [members(results, 1).length, members(results, 3).flatMap(cells), []];
  while (all.length > 0) rows.push(all.splice(0, width));
  stdout.write(`${JSON.stringify(rows)}\n`);
}
stdout.write("", () => exit(0));
