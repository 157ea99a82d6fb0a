// Starts the Chromium or Firefox on PATH, or the one that $CHROMIUM or $FIREFOX names, without its own network traffic.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { env } from "node:process";
import { chromium } from "playwright-core";

function find(variable, names) {
  const places = names.flatMap((name) => env.PATH.split(delimiter).map((folder) => join(folder, name)));
  const path = env[variable] ?? places.find(existsSync);
  if (!path) throw new Error(`${names[0]} is not on PATH. Install it, or set ${variable} to its path.`);
  return path;
}

export function launchBrowser() {
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
  const executablePath = find("CHROMIUM", ["chromium", "chromium-browser"]);
  // Scroll bars take room from a table, as they do for a reader.
  return chromium.launch({ executablePath, args, ignoreDefaultArgs: ["--hide-scrollbars"] });
}

/** Playwright needs a patched Firefox of its own, so this one is Puppeteer's to drive. */
export async function launchFirefox() {
  const { launch } = await import("puppeteer-core");
  const extraPrefsFirefox = {
    "network.dns.disabled": true,
    "network.captive-portal-service.enabled": false,
    "network.connectivity-service.enabled": false,
    "dom.push.connection.enabled": false,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
  };
  return launch({
    browser: "firefox",
    executablePath: find("FIREFOX", ["firefox-esr", "firefox"]),
    extraPrefsFirefox,
    env: { ...env, MOZ_REMOTE_SETTINGS_DEVTOOLS: "1" }, // or a release ignores the last of those
    timeout: 120000,
  });
}
