from pyimpute_cli import main

main()
