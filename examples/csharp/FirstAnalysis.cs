// Upload the example students, analyse them and print the effect, with a generated client.

using Microsoft.Extensions.DependencyInjection;
using Propensa.Api;
using Propensa.Client;
using Propensa.Extensions;
using Propensa.Model;

var url = new Uri(Environment.GetEnvironmentVariable("PROPENSA_URL") ?? "http://127.0.0.1:8000");
var key = new BearerToken(Environment.GetEnvironmentVariable("PROPENSA_API_KEY")!);
var setup = new ServiceCollection();
setup.AddApi(api => api.AddTokens(key).AddApiHttpClients(client => client.BaseAddress = url));
using var services = setup.BuildServiceProvider();
var analyses = services.GetRequiredService<IAnalysesApi>();

using var file = File.OpenRead(args[0]);
var uploaded = await services.GetRequiredService<IDatasetsApi>().UploadDatasetAsync(
    new FileParameter(file, Path.GetFileName(args[0])));
var dataset = uploaded.Created() ?? throw new Exception(uploaded.RawContent);

var submitted = await analyses.SubmitAnalysisAsync(new AnalysisRequest(
    datasetId: dataset.Id,
    treatment: new("tutoring") { Treated = "yes" },
    outcomes: [new("gpa"), new("retained") { Event = "yes" }],
    covariates: ["hs_gpa", "sat", "first_generation", "pell", "major", "campus", "age", "work_hours"])
{
    Where = [new("age", Filter.OpEnum.Gte) { Value = 17 }],
    Propensity = new(new EnsemblePropensity(model: "ensemble")),
    Methods = [new(new DoublyRobust()), new(new Weighting()), new(new Matching { Ratio = 2 })],
});
var analysis = submitted.Accepted() ?? throw new Exception(submitted.RawContent);
while (analysis.Status is Analysis.StatusEnum.Queued or Analysis.StatusEnum.Running)
{
    var polled = await analyses.GetAnalysisAsync(analysis.Id, wait: 55);
    analysis = polled.Ok() ?? throw new Exception(polled.RawContent);
}
if (analysis.Error is { } error) throw new Exception(error.Message);

var fetched = await services.GetRequiredService<IResultsApi>().GetResultAsync(analysis.Id);
var result = fetched.Ok() ?? throw new Exception(fetched.RawContent);
Console.WriteLine(result.Summary);
foreach (var outcome in result.Outcomes)
{
    if (outcome.Headline is { } headline)
        Console.WriteLine($"{outcome.Column}: {headline.Estimate:F3}, reliable: {headline.Reliable}");
}
