"""The view of a robot whose tasks are places in space: its scene, tools and heat maps."""
