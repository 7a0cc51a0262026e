pytest_plugins = ["toolkit.offline"]
