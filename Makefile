PYTHON ?= python3
BIN := .venv/bin

# A sourced ROS install is used as it is, and its messages are built against the system's NumPy.
ifdef ROS_DISTRO
VENV_FLAGS := --system-site-packages
EXTRAS := test,experiments
PINS := $(if $(filter humble jazzy,$(ROS_DISTRO)),'numpy<2')
else
EXTRAS := test,experiments,ros-wheels
endif

# Without an NVIDIA GPU, torch comes from PyTorch's CPU index, which saves gigabytes.
# A wheel that pip finds on disk comes first.
TORCH := torch==2.13.0
CPU_INDEX := $(if $(shell nvidia-smi -L 2>/dev/null | grep ^GPU),,--index-url https://download.pytorch.org/whl/cpu)

.PHONY: setup demo test lint

setup: .venv/ready

demo: setup
	$(BIN)/zs-robot demo

test: lint
	$(BIN)/python -m pytest -m 'not live' --numprocesses auto --maxprocesses 4 --dist worksteal
	$(BIN)/python -m pytest -m live

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/ready: setup.py
	$(PYTHON) -m venv $(VENV_FLAGS) .venv
	touch .venv/COLCON_IGNORE
	$(BIN)/pip install --quiet --no-deps --no-index $(TORCH) 2>/dev/null \
		|| $(BIN)/pip install --quiet --no-deps $(CPU_INDEX) $(TORCH)
	$(BIN)/pip install --quiet $(TORCH) $(PINS) --editable '.[$(EXTRAS)]'
	touch $@
