"""A mobile base in MuJoCo, and the worlds that it drives in."""
