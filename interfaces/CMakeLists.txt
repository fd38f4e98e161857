cmake_minimum_required(VERSION 3.16)
project(zs_robot_interfaces)

set(dependencies action_msgs geometry_msgs nav_msgs sensor_msgs)
foreach(package ament_cmake rosidl_default_generators ${dependencies})
  find_package(${package} REQUIRED)
endforeach()

rosidl_generate_interfaces(${PROJECT_NAME} action/ExecuteTask.action DEPENDENCIES ${dependencies})

# The ROS wheels name include folders of the machine that built them, which CMake would refuse.
foreach(package ${dependencies} builtin_interfaces service_msgs std_msgs unique_identifier_msgs)
  set(target ${package}::${package}__rosidl_generator_py)
  if(TARGET ${target})
    get_target_property(folders ${target} INTERFACE_INCLUDE_DIRECTORIES)
    set(existing "")
    foreach(folder ${folders})
      if(EXISTS "${folder}")
        list(APPEND existing "${folder}")
      endif()
    endforeach()
    set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${existing}")
  endif()
endforeach()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
