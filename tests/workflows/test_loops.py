import functools

from tests.support.api import Gate
from tests.support.flows import statuses
from tests.support.waiting import until


async def test_results_are_in_item_order_whatever_order_they_end_in(start, client, api):
    gates = [Gate() for _ in range(3)]
    api.script("/a", lambda request: gates[int(request.query["i"])])
    run_id = await start("""
        steps:
          each:
            type: loop
            items: [x, y, z]
            as: letter
            concurrency: 3
            steps: {a: {type: http, url: API/a, query: {i: "{{ index }}"}}}
            result: "{{ letter }}{{ steps.a.output.statusCode }}"
        """)

    async def have_ended(count):
        return len(await client.logs(run_id)) >= count

    await until(lambda: api.hits("/a") == 3)
    for count, gate in enumerate(reversed(gates), 1):
        gate.open()
        await until(functools.partial(have_ended, count))
    report = await client.wait(run_id)
    assert report.steps["each"].output == {"results": ["x200", "y200", "z200"], "count": 3, "indexes": [0, 1, 2]}
    assert api.busiest == 3


async def test_an_empty_filter_ends_the_iteration_and_stop_leaves_the_loop(run):
    report = await run("""
        steps:
          each:
            type: loop
            range: [1, 9]
            steps:
              odd: {type: filter, items: ["{{ item }}"], where: "{{ item is odd }}"}
              route: {type: path, branches: {enough: {when: "{{ item == 5 }}", steps: {leave: {type: stop}}}}}
              last: {type: set, value: "{{ item }}"}
          after: {type: set, value: 1}
        """)
    assert report.steps["each"].output["results"] == [1, 3]
    assert statuses(report)["after"] == "succeeded"


async def test_an_inner_loop_reads_the_outer_iterations_steps(run):
    report = await run("""
        steps:
          rows:
            type: loop
            items: [1, 2]
            as: row
            concurrency: 2
            steps:
              tens: {type: set, value: "{{ row * 10 }}"}
              cells: {type: loop, items: [1, 2], steps: {cell: {type: set, value: "{{ steps.tens.output + item }}"}}}
            result: "{{ steps.cells.output.results }}"
        output: "{{ steps.rows.output.results }}"
        """)
    assert report.output == [[11, 12], [21, 22]]
    assert report.steps["cell"].output == 22


async def test_a_failed_iteration_fails_the_loop_and_no_later_item_is_sent(run, api):
    api.script("/a", 200, 400)
    report = await run("""
        steps:
          each: {type: loop, range: [1, 5], on_error: continue, steps: {a: {type: http, method: POST, url: API/a}}}
          after: {type: set, value: "{{ steps.each.output.count }}"}
        """)
    assert statuses(report)["each"] == "failed"
    assert report.steps["after"].output == 1
    assert api.hits("/a") == 2


async def test_a_loop_of_nothing_succeeds(run):
    report = await run("steps: {each: {type: loop, items: [], steps: {a: {type: stop}}}}")
    assert report.steps["each"].output == {"results": [], "count": 0, "indexes": []}
    assert statuses(report)["a"] == "not_run"


async def test_a_loop_goes_on_across_histories(run):
    report = await run("steps: {each: {type: loop, range: [1, 900], steps: {a: {type: set, value: '{{ item }}'}}}}")
    assert report.steps["each"].output["results"] == list(range(1, 901))


async def test_too_many_items_are_refused_before_the_first_is_sent(run, api):
    report = await run("steps: {each: {type: loop, range: [1, '{{ 10**9 }}'], steps: {a: {type: http, url: API}}}}")
    assert report.error["errorCode"] == "TOO_LARGE"
    assert api.log == []


async def test_a_loop_and_an_export_go_through_a_list_that_is_too_large_to_decode_whole(run, api):
    flow = """
    steps:
      each:
        type: loop
        items: "{{ input.rows }}"
        steps: {get: {type: http, url: API/one}}
        result: "{{ [item.id, input.rows[-1 - index].id, input.rows | length] }}"
      push: {type: export, items: "{{ input.rows }}", request: {url: API/rows, json: "{{ record.id }}"}}
    """
    report = await run(flow, rows=[{"id": n, "text": "x" * 40_000} for n in range(2)])
    assert report.steps["each"].output["results"] == [[0, 1, 2], [1, 0, 2]]
    assert api.hits("/rows") == 2
