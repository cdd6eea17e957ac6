"""Native code out: `export`, `cfunc` and `Builder`, and the C signatures that they share."""
