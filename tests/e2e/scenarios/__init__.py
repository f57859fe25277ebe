"""Each module is a scenario, with `async def run(site)`."""
