package model

// History is the record of a run. It is not part of the model's file, whose bytes then depend on
// nothing but the model.
type History struct {
	Settings []Setting
	Device   string
	Points   []Point
	Steps    int     // taken, which early stopping may make fewer than were planned
	Kept     int     // the step whose weights the model has
	Seconds  float64 // spent on the steps alone

	// RefitRows, if not 0, counts the training and validation rows, on which the model was then trained afresh.
	RefitRows int
}

// Setting is one of a run's settings, named as its flag is.
type Setting struct{ Name, Value string }

// Point is an evaluation during a run.
type Point struct {
	Step      int     `json:"step"`
	TrainLoss float64 `json:"train_loss"` // the mean since the last point

	// On is "validation" or "test", the rows that Loss and Accuracy are from, or empty if there are none.
	On       string  `json:"on,omitempty"`
	Loss     float64 `json:"loss"`
	Accuracy float64 `json:"accuracy"`
}

// Trial is one model of a sweep.
type Trial struct {
	Choices []Choice // its value on each axis
	Rate    float64
	Seed    uint64

	Steps          int
	Accuracy, Loss float64 // on the validation rows
	Failure        string  // why it has none, or empty
}

// Choice is the value of a swept setting.
type Choice struct {
	Setting string
	Value   float64
}
