from icewright.cli.main import main

main()
