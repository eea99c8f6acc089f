from phenoloom.cli.app import main

main()
