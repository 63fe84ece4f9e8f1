from beliefd.cli import main

main()
