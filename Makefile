PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest
WORKERS := --numprocesses auto --maxprocesses 4 --dist worksteal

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

.PHONY: setup demo check test live-tests patient-tests lint

setup: .venv/ready

demo: setup
	$(BIN)/zs-robot demo

check: lint
	$(PYTEST) -m 'not live and not patient and not slow' $(WORKERS)

# The live tests mostly wait, so work that needs no clock takes the time that they leave.
test: setup
	$(PYTEST) -m 'not live and not patient' $(WORKERS)
	$(MAKE) --jobs 2 --output-sync live-tests patient-tests

live-tests:
	$(PYTEST) -m live

patient-tests:
	nice -n 19 $(MAKE) lint
	nice -n 19 $(PYTEST) -m patient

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
