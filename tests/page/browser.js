// Starts the browser that the variable CHROMIUM or FIREFOX names, with none of its own traffic.

import puppeteer from "puppeteer-core";

/** @param {"chromium" | "firefox"} name */
export function launch(name) {
  if (name === "firefox") {
    return puppeteer.launch({ browser: "firefox", executablePath: process.env.FIREFOX });
  }
  return puppeteer.launch({
    executablePath: process.env.CHROMIUM,
    pipe: true,
    // Chromium's sandbox cannot start as root, or in most containers.
    args: ["--no-sandbox", "--disable-gpu", "--disable-quic", "--disable-component-update"],
  });
}
