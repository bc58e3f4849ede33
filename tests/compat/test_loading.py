"""A job's own modules, beside the standard library's."""


def test_a_job_imports_its_siblings_but_hides_no_standard_module(desk):
    desk.write("code/helper.py", "def mapper(offset, row): yield row['a'], row['b']")
    desk.write("code/csv.py", "from helper import mapper")
    desk.write("in.csv", "a,b\n1,2\n")
    done = desk.run("code/csv.py", "in.csv", "--format", "csv", "--output-format", "csv")
    assert done.stdout.replace('"', "").splitlines() == ["key,value", "1,2"], done.stderr
