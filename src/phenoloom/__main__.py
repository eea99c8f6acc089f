from phenoloom.cli.app import start

start()
