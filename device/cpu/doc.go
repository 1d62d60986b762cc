// Package cpu is the back end for the host's own cores, with generated AVX-512 and AVX2 on amd64 and
// plain Go elsewhere. For one instruction set, its results are the same bits however many threads run.
//
// # Stages
//
// Loading a plan compiles it to a list of stages, each a closure that does one piece of its work. A step
// hands the stages in turn to a team of threads, and allocates nothing. The sizes alone choose the method
// for each stage and the order of each sum; the threads choose only where it is cut. Programs may run
// side by side: one has the team's helpers, less one for each of the others.
//
// # Kernels
//
// Nearly all the arithmetic is in four products, which package simd defines:
//
//   - Dense finds the elements of its first operand through tables of offsets. So it multiplies matrices,
//     transposed or not, and convolves images without copying their patches.
//   - Sparse takes a first operand without its zeros: the pixels of a mostly blank image, or the gradients
//     behind max pooling and ReLU.
//   - Pooled finds a filter's gradient behind 2×2 pooling with one term for each window, where the
//     filter is too small for Sparse.
//   - Dots runs its vectors along the sum, for a result with too few columns to fill them.
//
// # Fusion
//
// A plan that is a chain of layers is compiled whole; any other runs an operation at a time. In a chain:
//
//   - Bias, activation, pooling and dropout are applied to each block while it is in cache, and the
//     optimizer takes each block of a dense layer's gradient in the same way.
//   - Stages that treat the batch's rows separately merge, so that a thread carries its rows through
//     several layers, the loss and back without waiting for the others.
//   - A wide layer is sliced by its inputs, so that its weights never move between cores.
//   - A first layer skips zeros if the data set, sampled at load, is mostly zeros.
//   - A linear model with few classes keeps its weights transposed, and converts its batch as it multiplies.
//   - Linear models side by side are one wide product. Many, on data that is mostly zeros, are dealt out
//     to the threads, which then exchange nothing: see sweep.go.
//
// With or without fusion, 3×3 and 5×5 convolutions with enough channels use Winograd's method.
//
// To follow a training step, read program.go, training.go, net.go and product.go in that order.
// Program.Kernels names the stages, with a plus sign between those that merged.
package cpu
