PYTHON ?= python3
BIN = .venv/bin

.PHONY: report test lab bench

report: .venv/installed
	$(BIN)/knn-report --all --out report
	cp report/*.ipynb notebooks/
	cp report/figures/*.png figures/

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --nbval --nbval-current-env tests notebooks

lab: .venv/installed
	$(BIN)/jupyter lab --ServerApp.root_dir=. notebooks/knn_report.ipynb

bench: .venv/installed
	$(BIN)/pip install --quiet -r requirements.txt -r benchmarks/requirements.txt
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(SUITES)

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	touch $@
