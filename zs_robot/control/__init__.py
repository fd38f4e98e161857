"""The Controller, and the interface that each kind of robot implements for it."""
