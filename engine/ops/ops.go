// Package ops holds what an operator does besides running the engine. The commands and the console both call it.
package ops
