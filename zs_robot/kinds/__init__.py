"""The kinds of robot. Each is one package, and the registry is the only way to them."""
