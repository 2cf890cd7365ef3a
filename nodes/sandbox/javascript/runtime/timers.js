(runtime) => {
  const active = new Set();

  function setTimeout(callback, delay, ...values) {
    if (typeof callback !== "function") throw new TypeError("setTimeout needs a function");
    const milliseconds = Math.min(Math.max(Number(delay) || 0, 0), Number.MAX_SAFE_INTEGER);
    const timer = runtime.ask({ kind: "timer", milliseconds }, () => {
      if (active.delete(timer)) callback(...values);
    });
    active.add(timer);
    return timer;
  }

  function clearTimeout(timer) {
    active.delete(timer);
  }

  return { setTimeout, clearTimeout };
};
