"""Sessions that initialize or restore themselves, and the hooks that run beside them."""
