"""The pages that tenants watch. They show `kanban.queries.portal`, and nothing else."""
