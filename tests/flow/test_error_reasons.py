import pytest

from surefoot.flow.error_reasons import reason_of

RECORD = {"id": "a", "city": "New York", "address1": "x", "to": {"mail": "kim@example.com"}}


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ({"message": "Order A-17 has 3 bad lines"}, ": Order … has … bad lines"),
        ({"error": {"message": "No such city: New York", "param": "city"}}, ": No such city: …"),
        ({"errors": [{"field": "zip", "message": "is invalid"}], "message": "Failed"}, ": zip: is invalid"),
        ({"errors": {"address1": ["is too short"]}}, ": address1: is too short"),
        ({"detail": [{"loc": ["body", 0, "zip"], "msg": "Field required"}]}, ": body.zip: Field required"),
        ([{"errorCode": "DUPLICATE", "message": "'a' is a duplicate"}], ": '…' is a duplicate"),
        ({"error": "invalid_grant", "error_description": "Ask kim@example.com"}, ": Ask …"),
        ({"error": {"code": "E1001"}}, ": E1001"),
        ({"title": "Bad", "o:errorDetails": [{"detail": "No entity 5"}]}, ": No entity …"),
        ({"Message": "Invalid", "Elements": [{"ValidationErrors": [{"Message": "No name"}]}]}, ": No name"),
        ({"data": {"create": {"userErrors": [{"field": ["zip"], "message": "is bad"}]}}}, ": zip: is bad"),
        ({"description": "Invalid", "details": {"zip": [{"description": "is bad"}]}}, ": zip: is bad"),
        ({"message": "No name", "details": {"request": "x"}}, ": No name"),
        ({"errorMessages": ["No name"], "errors": {}}, ": No name"),
        ({"errorMessages": [], "errors": {"zip": "is bad"}}, ": zip: is bad"),
        ({"error": {"code": "X", "message": {"lang": "en", "value": "Blocked"}}}, ": Blocked"),
        ({"zip": ["Enter a zip."]}, ": zip: Enter a zip."),
        ("<Error><Message>Access Denied</Message></Error>", ": Access Denied"),
        ('{"errors":[{"message":"No name"},{"mess…', ": No name"),
        ({"error": True, "code": False}, ""),
        ("Busy until 2026-01-02T10:00:00Z", ": Busy until …"),
        ("<html>Request 8f3a</html>", ""),
        ({"requestId": "8f3a"}, ""),
        (None, ""),
    ],
)
def test_a_reason_has_what_the_api_said_without_the_records_values(reply, said):
    assert reason_of("Bad Request (400)", reply, RECORD) == f"Bad Request (400){said}"


def test_a_message_without_a_reply_loses_its_values_too():
    assert reason_of("Key (id)=(a) exists in row 7", None, RECORD) == "Key (id)=(…) exists in row …"
