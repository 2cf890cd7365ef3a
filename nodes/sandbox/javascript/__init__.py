"""JavaScript and TypeScript: tree-sitter reads the code, swc strips its types and QuickJS runs it."""
