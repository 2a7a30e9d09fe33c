from dagctl.cli.main import main

main()
