from decomix.cli import main

main()
