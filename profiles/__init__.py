"""Who can work: profiles, tenants, and the engines that agents run on."""
