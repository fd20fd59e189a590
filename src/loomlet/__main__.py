from loomlet.cli import main

main()
