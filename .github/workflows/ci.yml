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
      - run: apt-get update && apt-get install --yes make python3-venv
      - name: Build with colcon
        run: |
          source /opt/ros/${{ matrix.distro }}/setup.bash
          make setup
          .venv/bin/python -m colcon build
      - name: Test, launch files and tf2 included
        run: |
          source install/setup.bash
          .venv/bin/python -c "import launch_testing, tf2_ros"
          .venv/bin/python -m pytest
