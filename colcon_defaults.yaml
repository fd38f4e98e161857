# colcon does not look inside a package, so it must be told of the one in interfaces/.
build: &both
  base-paths: [., interfaces]
graph: *both
info: *both
list: *both
test: *both
