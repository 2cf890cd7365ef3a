// Calls a function in services/, which answers at once. Realm.offer has left `python` among the globals.
(runtime) => {
  const { parse, stringify } = JSON;
  const { python } = globalThis;
  delete globalThis.python;
  runtime.serve = (name, ...values) => parse(python(name, stringify(values)));
};
