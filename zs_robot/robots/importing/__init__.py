"""Reading of a maker's URDF or MJCF, and what every kind's importer shares."""
