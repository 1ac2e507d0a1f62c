"""`Variable`, the scopes that name and share variables, and the initializers that start them."""
