// Compiled code, a stack overflow, a worker thread, libuv's thread pool and a child process.
const { Worker, isMainThread, parentPort } = require("node:worker_threads");
const fibonacci = (n) => (n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2));

async function main() {
    const [result] = await require("node:events").once(new Worker(__filename), "message");
    await require("node:fs/promises").writeFile("result", `${result}`);
    try {
        fibonacci(Infinity);
    } catch (error) {
        console.log(error.name, require("node:child_process").execFileSync("cat", ["result"]).toString());
    }
}

if (isMainThread) main();
else parentPort.postMessage(fibonacci(34));
