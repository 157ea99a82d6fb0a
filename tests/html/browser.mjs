// Starts the Chromium on PATH, or the one that $CHROMIUM names, without its own network traffic.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { env } from "node:process";
import { chromium } from "playwright-core";

export function launchBrowser() {
  const folders = env.PATH.split(delimiter);
  const places = ["chromium", "chromium-browser"].flatMap((name) => folders.map((folder) => join(folder, name)));
  const executablePath = env.CHROMIUM ?? places.find(existsSync);
  if (!executablePath) throw new Error("Chromium is not on PATH. Install it, or set CHROMIUM to its path.");
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
  return chromium.launch({ executablePath, args });
}
