// The browser's clock may be wrong, so the daemon's times are compared only with the daemon's.

let skewMs = 0;

export function noteDaemonTime(time) {
  skewMs = new Date(time) - Date.now();
}

export const onDaemonClock = (browserMs = Date.now()) => browserMs + skewMs;

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
