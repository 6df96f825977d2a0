from pursuant.cli import main

main()
