pytest: [-c, $SUITES/pytest.ini, --rootdir, $SUITES/conformance, $SUITES/conformance]
env: {PYTEST_DISABLE_PLUGIN_AUTOLOAD: 1, PYTEST_ADDOPTS: null, PYTEST_PLUGINS: null}
strategy: control
needs: [graphics, cuda]
timeout: 30m  # over a hundred processes start the driver, one after another
