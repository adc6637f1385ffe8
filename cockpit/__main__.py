from cockpit.client import main

main()
