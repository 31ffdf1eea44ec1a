"""Generated programs and what they mean, owing nothing to the compiler."""
