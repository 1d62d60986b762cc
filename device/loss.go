package device

// Softmax normalises each row of X [Rows, Cols], after subtracting its maximum. With Log it gives
// the logarithm of the result, without forming the result first.
type Softmax struct {
	Out, X     Value
	Rows, Cols int
	Log        bool
}

// Scores pairs a batch of logits with its labels. Several models may be scored side by side on the
// same rows.
//
// With one output, which takes Sigmoid, there are two classes and the logit is that of class 1.
// Labels are whole numbers. A negative one is a class that the model lacks: its loss, gradient and hit are all 0.
type Scores struct {
	Logits                Value // [Rows, Models, Outputs]
	Labels                Value // [Rows]
	Rows, Models, Outputs int
}

// Objective is a cross-entropy between logits z and the targets t of their labels:
// −Σ t·log softmax(z), or with Sigmoid Σ (log(1 + eᶻ) − t·z), times the weight of the label's class.
type Objective struct {
	Scores
	Sigmoid   bool
	Smoothing float32 // the share of each target that is spread evenly over the classes
	Weights   Value   // one for each class, none negative; or None for all ones
}

// Targets gives t for the label's own class and for each other class. A lone output takes on
// if the label is 1, and off if it is 0.
func (o Objective) Targets() (on, off float32) {
	off = o.Smoothing / float32(max(o.Outputs, 2))
	return 1 - o.Smoothing + off, off
}

// CrossEntropy writes the objective to Out [Rows, Models]. It is not finite if a logit is NaN or +Inf.
type CrossEntropy struct {
	Out Value
	Objective
}

// CrossEntropyGrad writes the gradient of [CrossEntropy] with respect to the logits, given Grad
// [Rows, Models] for its output: (p − t)·weight·Grad, where p is the softmax or the sigmoid.
type CrossEntropyGrad struct {
	Out, Grad Value
	Objective
}

// Accuracy writes 1 to Out [Rows, Models] where the first largest logit is the label's, and else 0.
// A lone output chooses class 1 if it is above zero.
type Accuracy struct {
	Out Value
	Scores
}

// Tally adds a batch's losses and hits, both [Rows, Models], to each model's [Totals].
type Tally struct {
	Totals       Value // Running, [Models]
	Loss         Value
	Hits         Value // may be None
	Step         Value // a Counter
	Rows, Models int
	Limit        int // if not 0, row i counts only while step·Rows + i < Limit
}

// Counted is the number of rows that count in a step.
func (o Tally) Counted(step int64) int {
	if o.Limit == 0 {
		return o.Rows
	}
	return int(max(0, min(int64(o.Rows), int64(o.Limit)-step*int64(o.Rows))))
}

// Operands implements [Op].
func (o Softmax) Operands() (writes, reads []Value) { return operands(o.Out, o.X) }

// Operands implements [Op].
func (o CrossEntropy) Operands() (writes, reads []Value) {
	return operands(o.Out, o.Logits, o.Labels, o.Weights)
}

// Operands implements [Op].
func (o CrossEntropyGrad) Operands() (writes, reads []Value) {
	return operands(o.Out, o.Grad, o.Logits, o.Labels, o.Weights)
}

// Operands implements [Op].
func (o Accuracy) Operands() (writes, reads []Value) { return operands(o.Out, o.Logits, o.Labels) }

// Operands implements [Op].
func (o Tally) Operands() (writes, reads []Value) { return operands(o.Totals, o.Loss, o.Hits, o.Step) }
