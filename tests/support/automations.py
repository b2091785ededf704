def automation(url="https://vendor.example", file=None, connection=None, **top):
    """An export of the new orders. The arguments add keys, or replace them."""
    entry = {"search": "status:=new", "order_update_export": {"status": "sent"}} | (file or {})
    request = {"type": "http", "address": f"{url}/orders"} | (connection or {})
    return {"name": "Test", "type": "orders", "action": "export", "connection": request, "file_configs": [entry]} | top


def importing(url="https://vendor.example", file=None, connection=None, **top):
    entry = {"field_map": {"id": "ref", "status": "state"}} | (file or {})
    return automation(url, None, connection, action="import", file_configs=[entry], **top)


def parameters(**values):
    return [{"name": name, "value": value} for name, value in values.items()]
