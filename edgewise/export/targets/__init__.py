"""The adapters. Each is a package with `adapt(program) -> Adapter`, beside the TypeScript that it copies."""
