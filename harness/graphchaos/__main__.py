from graphchaos.cli import main

main()
