"""The URDF and MJCF readers, and the helpers that every kind's importer shares."""
