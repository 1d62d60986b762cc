//go:build cuda

package cuda

// The figures from which paths, tiles and splits are chosen. The tiles' own are in tile_at, in
// kernels/arguments.h. All are estimates for an H100, in cycles of its clock, and docs/gpu.md derives
// them. They decide only which kernels run, and so the order of sums: any values give right results.
const (
	launchCycles  = 2400 // from one kernel of a graph to the next
	latencyCycles = 700  // for a kernel's first reads, which nothing hides
	bytesPerCycle = 20   // to or from the L2 cache, for each multiprocessor when all are busy

	// A multiprocessor with fewer threads than this cannot hide its latencies, and takes longer by a share.
	busyThreads  = 256
	idlePenalty  = 0.3
	maxSplitSize = 8 << 20 // floats of partial sums for one product

	launchesPerGraph = 128 // enough to hide the gap between graphs, and few enough to build in a millisecond

	// The head kernel takes the last dense layers while each block, and then all together, read no more
	// weights than these.
	headWeights      = 48 << 10
	headBatchWeights = 8 << 20
	headCycles       = 2500 // at the least

	// The persistent kernel.
	termCycles     = 100        // for a warp to add a quad of terms to its tiles
	tileCycles     = 200        // for it to start and finish them
	scoreCycles    = 1000       // for a group of lanes to score a row
	partialCycles  = 5          // to add one block's part of a logit
	postsPerCycle  = 8          // floats that a block reads from others
	loadCycles     = 1100       // for the loaders to bring in
	quadsPerLoad   = 1792       // this much of a batch
	maxTeamModels  = 16         // more would add to the search and little else
	cyclesPerStint = 40_000_000 // of one launch: some 20 ms, far short of a desktop's watchdog
)

// teams lists the ways for the persistent kernel's blocks to work together.
var teams = []team{
	{kernel: linearBlockKernel, size: 1, barrierCycles: 40, readCycles: 60},
	{kernel: linearCluster4Kernel, size: 4, barrierCycles: 200, readCycles: 250},
	{kernel: linearCluster8Kernel, size: 8, barrierCycles: 200, readCycles: 250},
	{kernel: linearCluster16Kernel, size: 16, barrierCycles: 200, readCycles: 250},
	{kernel: linearGridKernel, size: 4, barrierCycles: 2200, readCycles: 400},
	{kernel: linearGridKernel, size: 8, barrierCycles: 2200, readCycles: 400},
	{kernel: linearGridKernel, size: 16, barrierCycles: 2200, readCycles: 400},
	{kernel: linearGridKernel, size: 32, barrierCycles: 2200, readCycles: 400},
}
