(runtime) => {
  class NonRetryableError extends Error {}
  NonRetryableError.prototype.name = "NonRetryableError";
  runtime.NonRetryableError = NonRetryableError;
  return { NonRetryableError };
};
