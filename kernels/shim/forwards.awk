# Reads the preprocessed cuda.h, and writes FORWARD(name, (parameters), (arguments)) for each call of the driver.
BEGIN { RS = ";" }

{ gsub(/[\n\t ]+/, " ") }

match($0, /CUresult cu[A-Za-z0-9_]+ ?\(.*\) ?$/) {
    prototype = substr($0, RSTART + length("CUresult "))
    name = parameters = prototype
    sub(/ ?\(.*/, "", name)
    sub(/^[^(]*\(/, "", parameters)
    sub(/\) ?$/, "", parameters)
    if (name == "cuInit" || seen[name]++) next

    arguments = ""
    count = split(parameters, list, ",")
    for (i = 1; i <= count && list[i] != "void"; i++) {
        sub(/ ?(\[.*\])? ?$/, "", list[i])
        sub(/.*[ *]/, "", list[i])
        arguments = arguments (i > 1 ? ", " : "") list[i]
    }
    print "FORWARD(" name ", (" parameters "), (" arguments "))"
}
