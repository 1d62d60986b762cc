# Tabulates the logs of ptxas -v: each kernel's registers on each architecture, and the most bytes that it spills or
# keeps on the stack on any.
/Compiling entry function/ {
    split($0, quoted, "'")
    kernel = quoted[2]
    arch = substr(quoted[4], 4)
    if (!(kernel in stack)) {
        order[++kernels] = kernel
        stack[kernel] = spills[kernel] = 0
    }
}
/bytes stack frame/ {
    if ($1 > stack[kernel]) stack[kernel] = $1
    if ($5 > spills[kernel]) spills[kernel] = $5
}
/Used [0-9]+ registers/ { registers[kernel, arch] = $5 }

END {
    count = split(archs, arch_at, " ")
    printf "%-30s", "registers"
    for (a = 1; a <= count; a++) printf "%8s", "sm_" arch_at[a]
    printf "%8s%8s\n", "stack", "spills"
    for (k = kernels; k > 0; k--) {
        kernel = order[k]
        printf "%-30s", kernel
        for (a = 1; a <= count; a++) printf "%8s", ((kernel, arch_at[a]) in registers ? registers[kernel, arch_at[a]] : "-")
        printf "%8d%8d\n", stack[kernel], spills[kernel]
    }
}
