async def follow_events() -> None:
    pass
