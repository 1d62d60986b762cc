// Package cpu is the back end for the host's own cores, with generated AVX-512 and AVX2 on amd64 and
// plain Go elsewhere.
package cpu
