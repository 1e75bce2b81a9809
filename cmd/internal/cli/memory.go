package cli

import "github.com/KimMachineGun/automemlimit/memlimit"

// heapShare is the part of a container's memory that Go may use. The rest is for the
// program's own file and for socket buffers, which the container counts too.
const heapShare = 0.75

// fitMemory sets Go's memory limit from the cgroup's, unless GOMEMLIMIT is set. The engine sizes its buffer by that.
func fitMemory() {
	// It fails where there are no cgroups, and then there is no limit to fit.
	_, _ = memlimit.Set(memlimit.WithRatio(heapShare))
}
