name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  wheels:
    name: No ROS install
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run

  runtime:
    name: Runtime-only install
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make runtime
      - run: test "$(du --summarize --block-size=1MB .venv-runtime | cut -f1)" -lt 400
      - run: .venv-runtime/bin/zs-robot demo --headless

  ros:
    name: ROS 2 ${{ matrix.distro }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
    container: ros:${{ matrix.distro }}-ros-base
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install --yes make python3-venv ros-${{ matrix.distro }}-nav2-msgs
      - name: Build with colcon
        run: |
          source /opt/ros/${{ matrix.distro }}/setup.bash
          make setup
          .venv/bin/python -m colcon build
      - name: Test, launch files, tf2 and Nav2's actions included
        run: |
          source install/setup.bash
          .venv/bin/python -c "import launch_testing, nav2_msgs, tf2_ros, zs_robot_interfaces"
          .venv/bin/python -m pytest
