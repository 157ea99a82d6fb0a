# Fibres, threads, a timeout, a stack overflow and a fork.
require "timeout"
fibres = (1..200).map { |step| Fiber.new { loop { Fiber.yield((1..200).sum { |n| n * step }) } } }
puts (1..40).sum { fibres.sum(&:resume) }
puts (1..3).map { |step| Thread.new { (1..300_000).sum { |n| n % step } } }.sum(&:value)
def overflow = overflow + 1
[-> { overflow }, -> { Timeout.timeout(0.05) { loop {} } }].each do |action|
  action.call
rescue SystemStackError, Timeout::Error => error
  puts error.class
end
$stdout.flush
puts Process.wait2(fork { exit!(5) }).last.exitstatus
